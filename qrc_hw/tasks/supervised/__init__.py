"""What classifying and regressing share: signals with an answer each, split, run and scored."""
