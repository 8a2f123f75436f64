# The makers' nominal figures: memory in GiB, its bandwidth in GB/s, and TFLOPS in a dense 16-bit
# matrix product that accumulates in float32. A name is as it appears in the driver's name.
RTX 3060: {gib: 12, gb_per_second: 360, tflops: 25.5}
RTX 3090: {gib: 24, gb_per_second: 936, tflops: 71}
RTX 4060: {gib: 8, gb_per_second: 272, tflops: 30.2}
RTX 4060 Ti: {gib: 16, gb_per_second: 288, tflops: 44.1}
RTX 4070: {gib: 12, gb_per_second: 504, tflops: 58.3}
RTX 4080: {gib: 16, gb_per_second: 717, tflops: 97.5}
RTX 4090: {gib: 24, gb_per_second: 1008, tflops: 165.2}
RTX 5060 Ti: {gib: 16, gb_per_second: 448, tflops: 47.4}
RTX 5070: {gib: 12, gb_per_second: 672, tflops: 61.7}
RTX 5070 Ti: {gib: 16, gb_per_second: 896, tflops: 87.9}
RTX 5080: {gib: 16, gb_per_second: 960, tflops: 112.6}
RTX 5090: {gib: 32, gb_per_second: 1792, tflops: 209.5}
RX 7900 XTX: {gib: 24, gb_per_second: 960, tflops: 122.8}
A100: {gib: 40, gb_per_second: 1555, tflops: 312}
H100: {gib: 80, gb_per_second: 2000, tflops: 756}
