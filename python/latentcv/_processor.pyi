LEVEL: str  # the highest vector level that this processor and operating system run
