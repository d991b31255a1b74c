from ._estimators.family import *
from ._estimators.forests import *
from ._estimators.sequential import *
from ._estimators.trees import *
