task: propter_choice
custom_dataset: !function propter.integrations.lm_eval.load_documents
test_split: test
num_fewshot: 0 # the shots are already in the prompt; the harness would draw them from the test
output_type: multiple_choice
doc_to_text: prompt
doc_to_target: answer
doc_to_choice: ["No", "Yes"]
metric_list:
  - { metric: acc, aggregation: mean, higher_is_better: true }
metadata:
  version: 1
