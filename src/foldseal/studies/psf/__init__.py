"""Star fields: does a model of the PSF and the astrometry predict pixels that it never saw?"""
