task: propter_text
custom_dataset: !function propter.integrations.lm_eval.load_documents
test_split: test
num_fewshot: 0 # the shots are already in the prompt; the harness would draw them from the test
output_type: generate_until
doc_to_text: prompt
doc_to_target: answer
generation_kwargs: { until: [], do_sample: false, max_gen_toks: 256 }
process_results: !function propter.integrations.lm_eval.process_results
metric_list:
  - { metric: acc, aggregation: mean, higher_is_better: true }
  - { metric: unanswered, aggregation: mean, higher_is_better: false }
metadata:
  version: 1
