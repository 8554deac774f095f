"""Shipped setups as a release had them, where they have changed since. Users keep their copies, so never edit one."""
