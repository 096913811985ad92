"""The segmentation studies that ship with foldsweep."""
