"""Names that commands and configs need before any heavy library is loaded."""

GRIFFIN_LIM = "griffin-lim"
DEFAULT_VOCODER = "speechbrain/tts-hifigan-libritts-16kHz"
DEFAULT_TTS_VOICE = "en_US-ljspeech-medium"
DEFAULT_RECOGNISER = "openai/whisper-tiny"
