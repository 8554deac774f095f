"""What all engines share. The back ends are `sisyphus.localengine` and `sisyphus.slurm`."""
