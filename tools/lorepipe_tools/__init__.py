"""One module per executable: read arguments, call the library, write lines."""

import gc

# Modules and records hold few cycles, so frequent collections would only slow start-up.
gc.set_threshold(200_000)
