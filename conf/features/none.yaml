# No feature set: the model reads the denoised close alone, without its gap to the raw one.
{}
