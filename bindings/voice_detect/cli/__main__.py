from . import main

main(prog_name="voice-detect")
