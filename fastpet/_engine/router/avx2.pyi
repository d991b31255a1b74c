from .baseline import Router as Router
