from ...words import Cue as Cue, Transcript as Transcript, Word as Word
