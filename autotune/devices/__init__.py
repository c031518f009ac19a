"""Running vendor programs, on a card or the simulator, so that none can hang the tuner or outlive it."""
