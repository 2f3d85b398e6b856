#error "the host API is no part of the tiling"
