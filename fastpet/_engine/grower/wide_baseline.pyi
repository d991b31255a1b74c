from .narrow_baseline import Grower as Grower
