"""One vector core as compiled code sees it: its state, its memory and the dispatch of records."""
