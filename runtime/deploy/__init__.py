"""A model outside its experiment: transcribing, serving and exporting."""
