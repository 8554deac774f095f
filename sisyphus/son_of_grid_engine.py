"""Here only to tell a settings file from RWTH's Sisyphus that Grid Engine is not supported."""

from sisyphus.unsupported import refuse_engine

refuse_engine("Grid Engine")
