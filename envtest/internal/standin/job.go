package standin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/object"
)

// syncJob keeps a Job's Pods running. The Job ends when a test ends those Pods, or gives it the condition.
func (c *cluster) syncJob(ctx context.Context, job *batchv1.Job) error {
	if object.Terminating(job) || ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName ||
		holds(job.Status, batchv1.JobComplete) || holds(job.Status, batchv1.JobFailed) {
		return nil
	}
	all, err := c.podsOf(ctx, job, job.Spec.Selector)
	if err != nil {
		return err
	}
	all = c.withEnded(job, all)
	inPhase := func(phase corev1.PodPhase) func(*corev1.Pod) bool {
		return func(pod *corev1.Pod) bool { return pod.Status.Phase == phase }
	}
	status, now := *job.Status.DeepCopy(), metav1.Now()
	status.Succeeded = max(status.Succeeded, count(all, inPhase(corev1.PodSucceeded)))
	status.Failed = max(status.Failed, count(all, inPhase(corev1.PodFailed)))
	active, wanted := slices.DeleteFunc(slices.Clone(all), isInactive), ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions != nil {
		wanted = max(min(wanted, *job.Spec.Completions-status.Succeeded), 0)
	} else if status.Succeeded > 0 {
		wanted = min(wanted, int32(len(active)))
	}

	suspended := ptr.Deref(job.Spec.Suspend, false)
	switch {
	case status.Failed > ptr.Deref(job.Spec.BackoffLimit, 6):
		wanted = 0
		set(&status, corev1.ConditionTrue, batchv1.JobReasonBackoffLimitExceeded,
			"Job has reached the specified backoff limit", batchv1.JobFailureTarget, batchv1.JobFailed)
	case wanted == 0 && (job.Spec.Completions != nil && status.Succeeded >= *job.Spec.Completions ||
		job.Spec.Completions == nil && status.Succeeded > 0):
		status.CompletionTime = &now
		set(&status, corev1.ConditionTrue, batchv1.JobReasonCompletionsReached,
			"Reached expected number of succeeded pods", batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	case suspended:
		wanted = 0
		set(&status, corev1.ConditionTrue, "JobSuspended", "Job suspended", batchv1.JobSuspended)
	case holds(status, batchv1.JobSuspended):
		status.StartTime = nil
		set(&status, corev1.ConditionFalse, "JobResumed", "Job resumed", batchv1.JobSuspended)
	}
	if status.StartTime == nil && !suspended {
		status.StartTime = &now
	}

	indexed := ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
	for int32(len(active)) < wanted {
		pod := c.newPod(job, &job.Spec.Template, "")
		if indexed {
			setIndex(pod, job, all)
		}
		if pod, err = c.launchNamed(ctx, pod, all); err != nil {
			return err
		}
		all, active = append(all, pod), append(active, pod)
	}
	for _, pod := range active[wanted:] {
		if err := c.remove(ctx, pod); err != nil {
			return err
		}
	}
	if indexed && status.Succeeded > job.Status.Succeeded {
		status.CompletedIndexes = completedIndexes(all)
	}
	status.Active, status.Ready, status.Terminating = wanted, ptr.To(count(active[:wanted], isReady)), ptr.To[int32](0)
	status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	return report(ctx, c, job, &job.Status, job.Generation, status)
}

// withEnded adds the Pods that have ended and were deleted since. They still count.
func (c *cluster) withEnded(job *batchv1.Job, pods []*corev1.Pod) []*corev1.Pod {
	known, _ := c.ended.Get(job.UID)
	earlier, _ := known.([]*corev1.Pod)
	for _, old := range earlier {
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == old.UID }) {
			pods = append(pods, old)
		}
	}
	c.ended.Add(job.UID, slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !hasEnded(pod) }))
	return pods
}

func holds(status batchv1.JobStatus, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func set(s *batchv1.JobStatus, is corev1.ConditionStatus, reason, message string, kinds ...batchv1.JobConditionType) {
	for _, kind := range kinds {
		if holds(*s, kind) && is == corev1.ConditionTrue {
			continue
		}
		s.Conditions = append(slices.DeleteFunc(s.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }),
			batchv1.JobCondition{
				Type: kind, Status: is, Reason: reason, Message: message,
				LastProbeTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			})
	}
}

func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	return index
}

// setIndex gives a new Pod the lowest index that is neither running nor done.
func setIndex(pod *corev1.Pod, job *batchv1.Job, others []*corev1.Pod) {
	index := 0
	for slices.ContainsFunc(others, func(other *corev1.Pod) bool {
		return indexOf(other) == index && (!isInactive(other) || other.Status.Phase == corev1.PodSucceeded)
	}) {
		index++
	}
	entry := map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)}
	pod.Labels, pod.Annotations = merged(pod.Labels, entry), merged(pod.Annotations, entry)
	pod.Spec.Hostname = fmt.Sprint(job.Name, "-", index)
	pod.GenerateName = pod.Spec.Hostname + "-"
	variable := corev1.EnvVar{Name: "JOB_COMPLETION_INDEX", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + batchv1.JobCompletionIndexAnnotation + "']"},
	}}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Env = append(containers[i].Env, variable)
		}
	}
}

// completedIndexes writes them as the real controller does, as in "0-2,4".
func completedIndexes(pods []*corev1.Pod) string {
	var indexes []int
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			indexes = append(indexes, indexOf(pod))
		}
	}
	slices.Sort(indexes)
	var parts []string
	for indexes = slices.Compact(indexes); len(indexes) > 0; {
		n := 1
		for n < len(indexes) && indexes[n] == indexes[0]+n {
			n++
		}
		if n < 3 {
			parts, n = append(parts, strconv.Itoa(indexes[0])), 1
		} else {
			parts = append(parts, fmt.Sprint(indexes[0], "-", indexes[n-1]))
		}
		indexes = indexes[n:]
	}
	return strings.Join(parts, ",")
}
