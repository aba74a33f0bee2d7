"""One thin module per DVC stage: read, call, write. `python -m unshortcut.stages NAME` runs one."""
