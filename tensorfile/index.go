package tensorfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/format/jsonobject"
)

const (
	indexSuffix = ".index.json"
	maxIndex    = 100_000_000 // bytes, as for the header of a shard
	bom         = "\uFEFF"
)

// shardBytes is what Hugging Face's libraries put in a shard. Tests lower it.
var shardBytes int64 = 5e9

// index is a file such as {"metadata": {"total_size": 8}, "weight_map": {"w": "model-00001-of-00002.safetensors"}}.
type index struct {
	hasBOM          bool
	whole, metadata *jsonobject.Object
	weights         *jsonobject.Object
	shards          map[string]string // by the array's name
}

func readIndex(data *io.SectionReader) (*index, error) {
	if data.Size() > maxIndex {
		return nil, fmt.Errorf("the index has %d bytes, and the limit is %d", data.Size(), maxIndex)
	}
	text, err := io.ReadAll(data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not JSON in UTF-8; if it is in UTF-16, save it again")
	}
	x := &index{}
	text, x.hasBOM = bytes.CutPrefix(text, []byte(bom))
	x.whole, err = jsonobject.Parse(text)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, err
	}
	if x.whole.Get("weight_map") == nil {
		return nil, errors.New("not an index of safetensors files: it has no weight_map")
	}
	x.weights, err = jsonobject.Parse(x.whole.Get("weight_map"))
	if err != nil {
		return nil, fmt.Errorf("weight_map: %w", err)
	}
	x.metadata, err = jsonobject.Parse(x.whole.Get("metadata"))
	if err != nil { // it is optional
		x.metadata = &jsonobject.Object{}
	}
	x.shards = x.weights.Strings()
	for name, shard := range x.shards {
		if !filepath.IsLocal(shard) || !strings.EqualFold(filepath.Ext(shard), ".safetensors") {
			return nil, fmt.Errorf("%q is said to be in %q, which is no .safetensors file in the folder of the index", name, shard)
		}
	}
	return x, nil
}

// openIndex opens a shard when it is first needed, so that part of a model is enough for that part.
func openIndex(f *File, data *io.SectionReader) error {
	x, err := readIndex(data)
	if err != nil {
		return err
	}
	f.metadata = x.metadata.Strings()
	shards := &shards{folder: filepath.Dir(f.path), files: map[string]*File{}}
	for name := range x.weights.All() {
		f.add(name, func() (Array, error) { return shards.array(x.shards[name], name) })
	}
	err, f.close = f.close(), shards.close
	return err
}

// shards are the files of an index that are open.
type shards struct {
	folder string
	mu     sync.Mutex
	files  map[string]*File // nil once they are closed
}

func (s *shards) array(shard, name string) (Array, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		return Array{}, os.ErrClosed
	}
	if s.files[shard] == nil {
		f, err := Open(filepath.Join(s.folder, shard))
		if err != nil {
			return Array{}, err
		}
		s.files[shard] = f
	}
	return s.files[shard].Array(name)
}

func (s *shards) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		err = errors.Join(err, f.Close())
	}
	s.files = nil
	return err
}

// writeIndex writes the shards first, so that the index never names an array that is not there.
func writeIndex(ctx context.Context, w io.Writer, path string, old *io.SectionReader, metadata map[string]string, arrays []Array) error {
	if old.Size() == 0 {
		return createIndex(ctx, w, path, metadata, arrays)
	}
	x, err := readIndex(old)
	if err != nil {
		return err
	}
	last := shardName(path, 1, 1)
	if len(x.shards) > 0 {
		last = slices.Max(slices.Collect(maps.Values(x.shards)))
	}
	groups := map[string][]Array{}
	for _, a := range arrays {
		shard, listed := x.shards[a.name]
		if !listed {
			shard = last
			x.weights.Set(a.name, jsonobject.Quote(shard))
		}
		groups[shard] = append(groups[shard], a)
	}
	growth, err := x.growth(filepath.Dir(path), groups)
	if err != nil {
		return err
	}
	for _, shard := range slices.Sorted(maps.Keys(groups)) {
		if err := Save(ctx, filepath.Join(filepath.Dir(path), shard), groups[shard]...); err != nil {
			return err
		}
	}

	x.whole.Set("weight_map", x.weights.Text())
	if total, err := strconv.ParseInt(string(x.metadata.Get("total_size")), 10, 64); err == nil {
		x.metadata.Set("total_size", strconv.AppendInt(nil, total+growth, 10))
		x.whole.Set("metadata", x.metadata.Text())
	}
	text := x.whole.Text()
	if x.hasBOM {
		text = append([]byte(bom), text...)
	}
	_, err = w.Write(text)
	return err
}

// growth returns how many bytes the arrays for each shard add in all. It fails if one of those shards is missing or damaged.
func (x *index) growth(folder string, groups map[string][]Array) (total int64, err error) {
	open := &shards{folder: folder, files: map[string]*File{}}
	defer func() { err = errors.Join(err, open.close()) }()
	for shard, arrays := range groups {
		for _, a := range arrays {
			old, err := open.array(shard, a.name)
			if err != nil && !errors.Is(err, ErrNoArray) && len(x.shards) > 0 {
				return 0, err
			}
			total += a.size
			if _, listed := x.shards[a.name]; listed {
				total -= old.size
			}
		}
	}
	return total, nil
}

// createIndex gives the metadata to the index and to each shard, where readers look for the key "format".
func createIndex(ctx context.Context, w io.Writer, path string, metadata map[string]string, arrays []Array) error {
	var groups [][]Array
	var size, total int64
	for _, a := range arrays {
		if len(groups) == 0 || size+a.size > shardBytes {
			groups, size = append(groups, nil), 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], a)
		size, total = size+a.size, total+a.size
	}
	weights, all := map[string]string{}, map[string]any{}
	for i, group := range groups {
		shard := shardName(path, i+1, len(groups))
		if err := Create(ctx, filepath.Join(filepath.Dir(path), shard), metadata, group...); err != nil {
			return err
		}
		for _, a := range group {
			weights[a.name] = shard
		}
	}
	for key, value := range metadata {
		all[key] = value
	}
	all["total_size"] = total
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"metadata": all, "weight_map": weights})
}

func shardName(indexPath string, number, count int) string {
	name := filepath.Base(indexPath)
	stem := strings.TrimSuffix(name[:len(name)-len(indexSuffix)], ".safetensors")
	return fmt.Sprintf("%s-%05d-of-%05d.safetensors", stem, number, count)
}
