"""What says that two sightings are of one body: its motion and its colours, learnt in the video."""
