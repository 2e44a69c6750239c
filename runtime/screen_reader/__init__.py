"""An output module for speech-dispatcher, through which Orca and `spd-say` speak with a bundle."""
