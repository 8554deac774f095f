"""Back-off n-gram language models: estimating them, and scoring with them inside compiled searches."""
