from .grow_baseline import Grower as Grower
