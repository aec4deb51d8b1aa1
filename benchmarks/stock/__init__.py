"""Time to the same latency: stock TVM, stock TVM with warm workers, and this product."""
