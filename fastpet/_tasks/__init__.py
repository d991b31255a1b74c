"""One file for each task: it reads y, feeds the criterion, fills leaves, and scores predictions."""
