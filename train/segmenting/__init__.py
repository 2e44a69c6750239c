"""From long recordings, with or without their text, to a corpus of clips."""
