from ._hurdle_glm import HurdleGLMRegressor as HurdleGLMRegressor
from ._poisson import PoissonElasticNetCV as PoissonElasticNetCV
from ._poisson import PoissonRidge as PoissonRidge
from ._poisson import PoissonRidgeCV as PoissonRidgeCV
