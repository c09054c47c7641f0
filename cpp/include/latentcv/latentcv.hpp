#pragma once

#include "latentcv/build.hpp"
#include "latentcv/fitted.hpp"
#include "latentcv/fpca.hpp"
#include "latentcv/validation.hpp"
