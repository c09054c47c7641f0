// What the operating system says of the machine.
#pragma once

namespace latentcv {

/// The bytes of the machine's main memory, or infinity if the system does not say.
double physical_memory();

/// The number of the machine's processors, which is at least 1.
int machine_processors();

/// How many of them this thread's affinity mask allows now.
int allowed_processors();

}  // namespace latentcv
