"""The parameters that choose a regressor's loss."""

from .._model.task import Task
from .._tasks.losses import PLAIN_LOSSES, Huber, Loss, Quantile, Tweedie


class RegressionLoss:
    loss: str = "squared_error"
    quantile: float | None = None
    power: float = 1.5
    delta: float | None = None

    def _loss_for(self, task: Task) -> Loss:
        if self.loss == "quantile":
            if self.quantile is None:
                raise ValueError("loss='quantile' needs the parameter quantile, between 0 and 1.")
            return Quantile(self.quantile)
        with_parameters = {"tweedie": Tweedie(self.power), "huber": Huber(delta=self.delta)}
        return (PLAIN_LOSSES | with_parameters)[self.loss]
