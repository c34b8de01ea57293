// Package watering decides how long each bed of a greenhouse is watered.
package watering

import (
	"errors"
	"sort"
	"time"
)

const (
	litresPerMinute = 6.0
	readingLifetime = 2 * time.Hour
	runMax          = 20 * time.Minute
)

// ErrStale means that a bed has no recent reading.
var ErrStale = errors.New("the bed's sensor is silent")

// Reading is a sensor's measure of moisture, from 0 to 1.
type Reading struct {
	Moisture float64
	At       time.Time
}

// Bed is a planted area with one valve.
type Bed struct {
	Name         string
	SquareMetres float64
	Target       float64
	Readings     []Reading
}

// Run is one opening of a valve.
type Run struct {
	Bed    string
	Length time.Duration
}

// Record keeps a reading, and forgets those that are too old to use.
func (b *Bed) Record(reading Reading) {
	b.Readings = append(recent(b.Readings, reading.At), reading)
}

// Moisture is the median of the recent readings, so that one bad reading opens no valve.
func (b *Bed) Moisture(now time.Time) (float64, error) {
	readings := recent(b.Readings, now)
	if len(readings) == 0 {
		return 0, ErrStale
	}
	return median(readings), nil
}

func (b *Bed) deficitLitres(now time.Time) (float64, error) {
	moisture, err := b.Moisture(now)
	if err != nil {
		return 0, err
	}
	return max(b.Target-moisture, 0) * b.SquareMetres * 40, nil
}

func recent(readings []Reading, now time.Time) []Reading {
	var kept []Reading
	for _, reading := range readings {
		if now.Sub(reading.At) <= readingLifetime {
			kept = append(kept, reading)
		}
	}
	return kept
}

func median(readings []Reading) float64 {
	sort.Slice(readings, func(i, j int) bool { return readings[i].Moisture < readings[j].Moisture })
	return readings[len(readings)/2].Moisture
}

func runLength(litres float64) time.Duration {
	return min(time.Duration(litres/litresPerMinute*float64(time.Minute)), runMax)
}

// Plan waters the beds in order until the tank is empty. A bed with a silent sensor is passed over.
func Plan(beds []*Bed, tankLitres float64, now time.Time) []Run {
	var runs []Run
	for _, bed := range beds {
		litres, err := bed.deficitLitres(now)
		if err != nil || litres == 0 || tankLitres <= 0 {
			continue
		}
		litres = min(litres, tankLitres)
		tankLitres -= litres
		runs = append(runs, Run{Bed: bed.Name, Length: runLength(litres)})
	}
	return runs
}
