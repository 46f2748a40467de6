"""PU-GAN for scans and for objects, and the Upsampler that runs either."""
