"""The five models built on Mamba's selective scan."""
