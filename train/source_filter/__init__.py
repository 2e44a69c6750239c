"""A voice whose decoder filters pulses and noise. It learns a speaker in minutes, with no discriminator."""
