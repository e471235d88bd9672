task="@task_id"

# Each task takes the line of inputs.txt that has its number.
input=$(sed -n "${task}p" inputs.txt)
if [ -z "$input" ]; then
    echo "inputs.txt has no line $task" >&2
    exit 1
fi

echo "Task $task on $(hostname) adds up the numbers from 1 to $input."
awk -v n="$input" 'BEGIN { for (i = 1; i <= n; i++) sum += i; printf "%.0f\n", sum }' |
    tee "result-$task.txt"
