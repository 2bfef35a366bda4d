task: quiz
custom_dataset: !function lm_eval_quiz.load
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: target
generation_kwargs: {until: [], max_gen_toks: 16}
process_results: !function lm_eval_quiz.score
metric_list:
  - {metric: contains, aggregation: mean, higher_is_better: true}
