"""Running ttnn and TT-Metalium on a card, a simulator or the mock, so that none can hang or outlive the tuner."""
