"""`make bench`: posearena and its peers, timed in turn on the same inputs and cores. Linux only."""
