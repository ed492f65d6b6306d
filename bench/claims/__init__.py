"""The claims of the two papers, tested on real photographs: `python -m bench.claims`."""
