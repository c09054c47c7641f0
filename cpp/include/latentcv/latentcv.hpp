#pragma once

#include "latentcv/fitted.hpp"
#include "latentcv/validation.hpp"
