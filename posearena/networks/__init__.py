"""Plain `nn.Module`s. All take (B, H, W, 3) uint8 RGB images, H and W being multiples of 32."""
