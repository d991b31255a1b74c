from .baseline import Explainer as Explainer
