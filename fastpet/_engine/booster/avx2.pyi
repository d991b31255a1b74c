from .baseline import Kernel as Kernel
