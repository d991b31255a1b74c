from .baseline import Grower as Grower
