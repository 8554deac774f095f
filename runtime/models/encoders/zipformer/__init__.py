"""The Zipformer encoder (Yao et al., 2024).

It departs from the paper in two ways. Positions are rotary. And the appendix's Balancer and Whitener are left out:
they change the gradients by statistics of the batch, so accumulation and ranks would no longer equal a larger batch.
"""
