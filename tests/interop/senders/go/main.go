// Burns CPU, allocates and contends a mutex under the Pyroscope SDK, until it is killed.
// Usage: go-sender URL PASSWORD
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	mutex    sync.Mutex
	retained []byte
)

//go:noinline
func burnCPU() {
	mutex.Lock()
	defer mutex.Unlock()
	for start := time.Now(); time.Since(start) < 10*time.Millisecond; {
		retained = make([]byte, 1<<16)
	}
}

func runWorkload(context.Context) {
	for {
		burnCPU()
		time.Sleep(5 * time.Millisecond)
	}
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	_, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "go-app",
		ServerAddress:     os.Args[1],
		BasicAuthUser:     "ignored",
		BasicAuthPassword: os.Args[2],
		TenantID:          "other",
		Tags:              map[string]string{"region": "eu west"},
		UploadRate:        time.Second,
		Logger:            pyroscope.StandardLogger,
		ProfileTypes: []pyroscope.ProfileType{
			pyroscope.ProfileCPU, pyroscope.ProfileAllocSpace, pyroscope.ProfileInuseSpace,
			pyroscope.ProfileGoroutines, pyroscope.ProfileMutexDuration, pyroscope.ProfileBlockDuration,
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	go runWorkload(context.Background())
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("route", "/cart"), runWorkload)
}
