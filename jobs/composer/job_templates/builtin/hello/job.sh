echo "Hello from $(hostname), job @job_id."
echo "The job's directory is $PWD"

for step in 1 2 3 4 5; do
    echo "Step $step of 5"
    sleep 1
done

echo "Done."
