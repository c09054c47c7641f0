#pragma once

#include "latentcv/fitted.hpp"
#include "latentcv/fpca.hpp"
#include "latentcv/validation.hpp"
