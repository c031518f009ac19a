"""ttnn's mock device, set up for any Python that has ttnn. It needs no simulator, compiler or installed toolchain."""
