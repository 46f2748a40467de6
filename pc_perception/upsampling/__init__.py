"""PU-GAN for clouds seen from one viewpoint, and the Upsampler that runs it."""
