"""Names that commands and configs need before any heavy library is loaded."""

GRIFFIN_LIM = "griffin-lim"
DEFAULT_VOCODER = "speechbrain/tts-hifigan-libritts-16kHz"
DEFAULT_TTS_VOICE = "en_US-john-medium"  # dry and even, so easier to learn than one with a room in it
DEFAULT_RECOGNISER = "openai/whisper-tiny"
