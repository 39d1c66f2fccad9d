from propter.integrations.lm_eval import TASK_DIRECTORY

print(TASK_DIRECTORY)
