module workload

go 1.27
