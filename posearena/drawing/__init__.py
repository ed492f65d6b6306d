"""Pictures: skeletons drawn on images, and generated scenes."""
